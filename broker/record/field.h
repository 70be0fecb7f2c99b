/* Reading a JSON object whose fields may be missing. */
#ifndef POSTERN_RECORD_FIELD_H
#define POSTERN_RECORD_FIELD_H

#include <jansson.h>

/* Borrowed from the object; "" unless the field is a string. */
static inline const char *field_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

#endif
