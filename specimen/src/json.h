/* Reads JSON in place. A value is its span of the source, so strings keep their quotes and escapes. */
#pragma once
#include "text.h"

bool json_is_valid(Span document);
Span json_member(Span object, const char *key); /* of valid JSON; its start is NULL if there is none */
Span json_string(Span value);                   /* between the quotes; its start is NULL for other values */
