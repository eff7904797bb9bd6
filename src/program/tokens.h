/* The tokens of a user's text, as far as kiln needs to tell them apart. */
#pragma once

#include "base/list.h"
#include "base/text.h"

typedef KILN_LIST_OF(kiln__span) kiln__tokens;

/* Appends those of `text`, without its comments. They point into it. */
void kiln__tokenise(kiln__tokens *tokens, const char *text);
/* Whether token `i` exists and is one of `words`, each of which ends in a space. */
bool kiln__token_is(const kiln__tokens *tokens, int i, const char *words);
/* Whether it exists and is a name or a number. */
bool kiln__token_is_word(const kiln__tokens *tokens, int i);
