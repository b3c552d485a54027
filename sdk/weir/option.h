/* A plugin declares each option once. From that the host checks the pipeline file, fills the
 * plugin's instance, and writes `weir plugins NAME` and the reference page.
 */
#ifndef WEIR_OPTION_H
#define WEIR_OPTION_H

#include "value.h"

typedef struct weir_host weir_host;
typedef struct weir_plugin weir_plugin;
typedef struct weir_expression weir_expression;

typedef enum weir_field_type {
    WEIR_AS_STRING,
    WEIR_AS_INT,
    WEIR_AS_FLOAT,
    WEIR_AS_BOOL,
    WEIR_AS_TIME,
    WEIR_AS_ANY,
} weir_field_type;

/* Named, typed fields in order. Only the host makes models, and any thread may read one. */
typedef struct weir_model {
    const char *name;
    const weir_shape *shape;
    const weir_field_type *types; /* one for each name */
} weir_model;

/* A field's name or path, with where it was last found. Read it with weir_get(). */
typedef struct weir_field {
    const char *name;
    const weir_shape *shape; /* the host's */
    uint32_t slot;           /* the host's */
} weir_field;

/* A plugin inside another, such as a window's trigger. The host configures, opens and closes it
 * before its parent, which calls the rest of `plugin` with the child's own `self` and `host`. */
typedef struct weir_child {
    const weir_plugin *plugin; /* of the host's size: callbacks that the child lacks are NULL */
    void *self;
    weir_host *host;
    const char *use; /* as the pipeline names it */
    uint32_t traits; /* as its configure() left them */
} weir_child;

/* Each type, with the C type of the member that it fills. What a member points to belongs to the
 * host and lasts as long as the instance. An option with no value and no default stays zero. */
typedef enum weir_option_type {
    WEIR_OPTION_BOOL,       /* bool */
    WEIR_OPTION_INT,        /* int64_t */
    WEIR_OPTION_FLOAT,      /* double */
    WEIR_OPTION_DURATION,   /* int64_t, milliseconds */
    WEIR_OPTION_SIZE,       /* int64_t, bytes */
    WEIR_OPTION_CHOICE,     /* int64_t, an index into `choices` */
    WEIR_OPTION_TEXT,       /* const char * */
    WEIR_OPTION_PATH,       /* const char *, usable from the current folder; "-" stays "-" */
    WEIR_OPTION_PATTERN,    /* const char *: a path for glob(3), the pipeline's folder escaped */
    WEIR_OPTION_FIELD,      /* weir_field *; the run fails if no record had it */
    WEIR_OPTION_EXPRESSION, /* weir_expression * */
    WEIR_OPTION_MODEL,      /* const weir_model * */
    WEIR_OPTION_VALUE,      /* const weir_value *: whatever was written */
    WEIR_OPTION_TRIGGER,    /* const weir_child * */
    WEIR_OPTION_REDUCER,    /* const weir_child * */
} weir_option_type;

typedef enum weir_option_flag {
    WEIR_REQUIRED = 1 << 0,
    WEIR_LIST = 1 << 1,          /* several values; the member is a weir_list */
    WEIR_GROUP = 1 << 2,         /* named values; the member is a weir_list with names */
    WEIR_SECRET = 1 << 3,        /* never printed */
    WEIR_DEFINES_STATE = 1 << 4, /* state saved under another value is refused */
} weir_option_flag;

typedef union weir_setting {
    bool truth;
    int64_t integer;
    double real;
    const char *text;
    weir_field *field;
    weir_expression *expression;
    const weir_model *model;
    const weir_value *value;
    const weir_child *child;
} weir_setting;

typedef struct weir_list {
    size_t count;
    const weir_setting *items;
    const char *const *names;
} weir_list;

typedef struct weir_option {
    const char *name; /* NULL ends the table */
    uint32_t type;    /* weir_option_type */
    uint32_t offset;  /* of the member in the instance */
    const char *help;
    uint32_t flags;       /* weir_option_flag */
    const char *fallback; /* the default, as it would follow `--set STAGE.OPTION=` */
    const char *choices;  /* "first|second" */
    double min, max;      /* inclusive; both 0 for no range, max 0 for no upper bound */
} weir_option;

/* An option named after the member that it fills:
 *
 *     WEIR_OPTION(struct scale, factor, FLOAT, .help = "What to multiply by", .fallback = "1")
 */
#define WEIR_OPTION(instance, member, kind, ...)                                                   \
    {                                                                                              \
        .name = #member, .type = WEIR_OPTION_##kind, .offset = offsetof(instance, member),         \
        __VA_ARGS__                                                                                \
    }

#endif
