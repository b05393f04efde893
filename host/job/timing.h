/* Timing several things side by side, on the host's clock. */
#ifndef MYCEL_JOB_TIMING_H
#define MYCEL_JOB_TIMING_H

#include "job/job.h"
#include "runtime/system.h"

constexpr int MOST_ROUNDS = 100;
constexpr int MOST_SAMPLES = 512;

typedef struct contender {
    mycel_status (*run)(void *state); /* Returns when the work is done. */
    void *state;

    double median_ms;
    double spread; /* The interquartile range, as a share of the median. */
    double samples[MOST_SAMPLES];
    int sample_count;
    double turns_ms[MOST_ROUNDS]; /* The median of each turn. */
} contender;

/* The contenders take turns for `rounds` rounds. Each turn starts untimed, which warms the caches
 * and lets the previous contender's threads stop spinning. */
mycel_status myc_race(contender *contenders, int count, int rounds);

/* The race's last step. A shared machine's speed drifts, so neighbouring turns are compared: each
 * time after the first is the first one, multiplied by the median of the rounds' ratios. */
void myc_judge_race(contender *contenders, int count, int rounds);

/* Runs a `job` and waits for it. */
mycel_status myc_run_job_and_wait(void *job);

/* Starts a job with random values, unless it is empty or too large for the device. */
mycel_status myc_job_for_timing(job *job, const job_spec *spec, const mycel_context *context);

#endif
