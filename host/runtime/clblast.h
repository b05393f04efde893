/* CLBlast's calls, and its process-wide state. GEMM launches, which choose among these calls, are
 * declared in launch.h. */
#ifndef MYCEL_RUNTIME_CLBLAST_H
#define MYCEL_RUNTIME_CLBLAST_H

#include "runtime/launch.h"

/* What can be learnt, without running it, of the tuning that CLBlast's large-matrix path has now.
 */
typedef struct clblast_tuning {
    int64_t overrides;      /* How many this library has made. */
    int64_t padded_bytes;   /* Of one product. It changes with MWG, NWG and KWG. */
    int64_t rotates;        /* GEMMK is 1. */
    int64_t tile_m, tile_n; /* MWG and NWG, if it is. */
} clblast_tuning;

mycel_status myc_clblast_tuning(mycel_context *context, clblast_tuning *tuning);

/* Whether this CLBlast is known to crash on its large-matrix path under the tuning. */
bool myc_clblast_crashes_under(const clblast_tuning *tuning);

/* The temporary that one product needs if every matrix is copied: 0 on the small-matrix path. */
mycel_status myc_clblast_temporary_bytes(mycel_context *context, const gemm_call *call,
                                         int64_t *bytes);

/* The batch's first product. With no `temporary`, CLBlast allocates its own. */
mycel_status myc_clblast_plain(mycel_context *context, const gemm_call *call, cl_mem temporary);

/* One call for all. Offsets must be multiples of 1024. */
mycel_status myc_clblast_batched(mycel_context *context, const gemm_call *call);

constexpr int XGEMM_PARAMETERS = 16;
extern const char *myc_xgemm_names[XGEMM_PARAMETERS];

/* For the whole process. */
mycel_status myc_clblast_override(mycel_context *context, const int64_t values[XGEMM_PARAMETERS]);

/* Called as a context goes. The last one that used CLBlast clears its cache. */
void myc_clblast_leave(const mycel_context *context);

#endif
