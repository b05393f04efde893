#include "job/timing.h"

#include "job/job.h"
#include "runtime/error.h"

#include <stdlib.h>

constexpr double WARM_UP_MS = 15.0;
constexpr double TURN_MS = 12.0;

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double sort_for_median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare_times);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static mycel_status take_turn(contender *contender, int most_samples, double *median_ms)
{
    const double start = myc_now_ms();
    do
        TRY(contender->run(contender->state));
    while (myc_now_ms() - start < WARM_UP_MS);

    double *samples = contender->samples + contender->sample_count;
    int count = 0;
    double timed = 0;
    while (count < most_samples && timed < TURN_MS) {
        const double before = myc_now_ms();
        TRY(contender->run(contender->state));
        samples[count] = myc_now_ms() - before;
        timed += samples[count++];
    }
    contender->sample_count += count;
    *median_ms = sort_for_median(samples, count);
    return MYCEL_OK;
}

mycel_status myc_race(contender *contenders, int count, int rounds)
{
    for (int i = 0; i < count; i++)
        contenders[i].sample_count = 0;
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < count; i++)
            TRY(take_turn(&contenders[i], MOST_SAMPLES / rounds, &contenders[i].turns_ms[round]));
    myc_judge_race(contenders, count, rounds);
    return MYCEL_OK;
}

void myc_judge_race(contender *contenders, int count, int rounds)
{
    const contender *first = contenders;
    for (contender *c = contenders; c < contenders + count; c++) {
        const int n = c->sample_count;
        const double median = sort_for_median(c->samples, n);
        double ratios[MOST_ROUNDS];
        for (int round = 0; round < rounds; round++)
            ratios[round] = c->turns_ms[round] / first->turns_ms[round];
        c->median_ms = c == first ? median : first->median_ms * sort_for_median(ratios, rounds);
        c->spread = (c->samples[n * 3 / 4] - c->samples[n / 4]) / median;
    }
}

mycel_status myc_run_job_and_wait(void *job)
{
    TRY(myc_job_run(job));
    return mycel_context_finish(((struct job *)job)->context);
}

mycel_status myc_job_for_timing(job *job, const job_spec *spec, const mycel_context *context)
{
    TRY(myc_job_init(job, spec));
    if (mycel_shape_count(&spec->input) == 0)
        return REFUSE("the batch is empty; there must be something to time");
    TRY(myc_job_check_fits(job, context));
    return myc_job_randomize(job, 0);
}
