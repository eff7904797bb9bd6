#include "program/tokens.h"

#include <string.h>

static bool in_word(char c)
{
    return c == '_' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c & 0x80;
}

static bool is_among(kiln__span token, const char *words)
{
    for (const char *word = words; *word; word = strchr(word, ' ') + 1)
        if (strncmp(word, token.data, token.length) == 0 && word[token.length] == ' ') return true;
    return false;
}

static size_t token_length(const char *at)
{
    size_t length = 1;
    if (*at == '"' || *at == '\'') {
        while (at[length] && at[length] != *at && at[length] != '\n')
            length += at[length] == '\\' && at[length + 1] ? 2 : 1;
        return length + (at[length] == *at);
    }
    const bool is_number = *at >= '0' && *at <= '9';
    while (in_word(*at) && (in_word(at[length]) || (is_number && (at[length] == '.' || at[length] == '\'')))) length++;
    return at[1] && is_among((kiln__span){at, 2}, "<= >= == != << >> && || -> :: ++ -- ") ? 2 : length;
}

void kiln__tokenise(kiln__tokens *tokens, const char *text)
{
    for (const char *at = text + strspn(text, " \t\r\n\f\v\\"); *at; at += strspn(at, " \t\r\n\f\v\\")) {
        if (strncmp(at, "//", 2) == 0) {
            at += strcspn(at, "\r\n");
        } else if (strncmp(at, "/*", 2) == 0) {
            const char *end = strstr(at + 2, "*/");
            at = end ? end + 2 : at + strlen(at);
        } else {
            const kiln__span token = {at, token_length(at)};
            KILN_APPEND(tokens, token);
            at += token.length;
        }
    }
}

bool kiln__token_is(const kiln__tokens *tokens, int i, const char *words)
{
    return i >= 0 && i < tokens->count && is_among(tokens->item[i], words);
}

bool kiln__token_is_word(const kiln__tokens *tokens, int i)
{
    return i >= 0 && i < tokens->count && in_word(*tokens->item[i].data);
}
