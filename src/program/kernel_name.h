/* The parts of a kernel's name that follow from its program. */
#pragma once

#include "program/program.h"

/* Starts it with the operation, or with those of all its calls. */
void kiln__name_work(kiln__text *name, const kiln__program *program);
/* Appends each operand's type and access. */
void kiln__name_operands(kiln__text *name, const kiln__layout *layout);
/* Ends it with a few digits of the hash of the user's texts, if there are any. */
void kiln__name_texts(kiln__text *name, const kiln__program *program);
