/* A job's description: an operator's command line, with shapes in place of files. */
#ifndef MYCEL_JOB_SPEC_H
#define MYCEL_JOB_SPEC_H

#include "runtime/text.h"

#include <mycel/mycel.h>

typedef enum operator_kind {
    OP_CONV3D,
    OP_MAXPOOL,
    OP_BATCHNORM,
    OP_COUNT
} operator_kind;

constexpr unsigned FOR_CONV = 1U << OP_CONV3D;
constexpr unsigned FOR_POOL = 1U << OP_MAXPOOL;
constexpr unsigned FOR_NORM = 1U << OP_BATCHNORM;
constexpr unsigned FOR_ALL = FOR_CONV | FOR_POOL | FOR_NORM;
#define IN_PROBLEMS                                                                                \
    (1U << OP_COUNT) /* An operator's own command tells it from the files given.                   \
                      */

typedef struct job_spec {
    const char *name; /* Static: "conv3d", "maxpool2d", ... */
    operator_kind op;
    int axes;
    mycel_shape input, weight;
    mycel_shape bias; /* With has_bias, it may be left empty. */
    mycel_dtype dtype;
    mycel_data_format data_format;
    mycel_pass pass;
    mycel_fusion fusion;
    char algorithm[128]; /* "" for the library's choice. */

    /* Their data_format, fusion and algorithm are the ones above. */
    mycel_conv3d_params conv;
    mycel_maxpool_params pool;
    mycel_batchnorm_params norm;
    bool has_bias;
    bool one_call; /* mycel_conv3d, in place of a layer. */
    bool folds_batchnorm;
    bool training;
} job_spec;

typedef struct spec_option {
    const char *name;
    unsigned operators;
    const char *value; /* How --help shows it; NULL for a flag. */
    const char *help;
} spec_option;

/* It ends with a NULL name. */
extern const spec_option myc_spec_options[];

/* The operator's defaults. */
mycel_status myc_spec_start(const char *operator_name, job_spec *spec);

bool myc_spec_takes(const job_spec *spec, const char *option);

/* `option` has no dashes in front. `value` is NULL for a flag. */
mycel_status myc_spec_set(job_spec *spec, const char *option, const char *value);

/* A whole line: "conv3d --input 1x3x8x8x8 --weight 4x3x3x3x3 --pad-mode same". */
mycel_status myc_spec_parse(const char *line, job_spec *spec);

/* Changes the layout, and the order of the input's sizes with it. */
void myc_spec_set_layout(job_spec *spec, mycel_data_format format);

/* "NCDHW" and the like. */
joined myc_spec_layout_name(const job_spec *spec);

/* The library's own form of a problem, as selection takes it. */
typedef struct any_problem {
    const struct operation *operation;
    int64_t fields[96];
} any_problem;

mycel_status myc_spec_problem(const job_spec *spec, any_problem *problem);

/* Checks the spec, and writes it as the library does. It needs no device. */
mycel_status myc_spec_text(const job_spec *spec, char text[512]);

/* Takes 1,2,2 and 1x2x2, and Python's (1, 2, 2) and [1, 2, 2]. */
mycel_status myc_parse_integers(const char *option, const char *text, int most, int64_t *values,
                                int *count);

mycel_status myc_parse_real(const char *option, const char *text, double *value);

/* Finds `text` among the words of `choices`, "a|b|c", in any letter case. */
mycel_status myc_parse_choice(const char *option, const char *text, const char *choices,
                              int *index);

#endif
