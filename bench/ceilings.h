/* What the device itself can do, as yardsticks for the operators. */
#ifndef MYCEL_BENCH_CEILINGS_H
#define MYCEL_BENCH_CEILINGS_H

#include <mycel/mycel.h>

typedef struct copier {
    mycel_context *context;
    mycel_tensor from, to;
    int64_t bytes; /* Of each. */
    bool streams;
} copier;

/* A copy of `bytes` or a little more, in the faster of two ways. Close it after a failure too. */
mycel_status copier_open(copier *copier, mycel_context *context, double bytes);
mycel_status copier_run(void *copier);
void copier_close(copier *copier);

mycel_status measure_peak_gflops(mycel_context *context, double *gflops);

/* Read plus written, on buffers well past the caches. */
mycel_status measure_copy_gbps(mycel_context *context, double *gbps);

#endif
