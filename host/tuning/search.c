/* mycel_tune: each algorithm with its own settings, then the neighbours of the best so far. */
#include "job/job.h"
#include "job/timing.h"
#include "runtime/context.h"
#include "runtime/error.h"
#include "tuning/tuning.h"

#include <stdlib.h>
#include <string.h>

constexpr int MOST_TRIED = 256;
constexpr int VARIED_SETTINGS = 7;
constexpr int CHECK_WORK = 5 * 1000 * 1000;
constexpr int FINAL_ROUNDS = 9;

/* Less than this could be noise, and the default then stays. */
constexpr double CLEAR_GAIN = 1.04;

typedef struct search {
    mycel_context *trial;
    double deadline_ms;
    /* They share the first one's arrays. */
    job standard, jobs[2];
    job *best, *rival;
    XXH64_hash_t tried[MOST_TRIED];
    int tried_count;
    mycel_tune_result result;
} search;

static const check_terms terms = {.is_random = true, .most_work = CHECK_WORK};

static void name_of(const job *job, char name[128])
{
    name[0] = '\0';
    myc_append(name, 128, "%s%s%s", job->plan.algorithm, *job->plan.settings ? ":" : "",
               job->plan.settings);
}

static bool is_new(search *search, const char *name)
{
    const XXH64_hash_t hash = XXH3_64bits(name, strlen(name));
    for (int i = 0; i < search->tried_count; i++)
        if (search->tried[i] == hash)
            return false;
    if (search->tried_count == MOST_TRIED)
        return false;
    search->tried[search->tried_count++] = hash;
    return true;
}

static mycel_status race(job *first, job *second, int rounds, double times_ms[2])
{
    contender both[] = {{.run = myc_run_job_and_wait, .state = first},
                        {.run = myc_run_job_and_wait, .state = second}};
    TRY(myc_race(both, 2, rounds));
    times_ms[0] = both[0].median_ms;
    times_ms[1] = both[1].median_ms;
    return MYCEL_OK;
}

/* Each candidate races the best so far, since a machine's speed drifts. */
static mycel_status challenge(search *search, const char *algorithm, bool *wins)
{
    *wins = false;
    if (myc_now_ms() > search->deadline_ms || !is_new(search, algorithm))
        return MYCEL_OK;
    const mycel_status status = myc_job_try(search->rival, search->trial, algorithm, &terms);
    if (status == MYCEL_ERROR_DRIVER) {
        myc_log(search->trial, "%s is rejected: %s", algorithm, mycel_last_error());
        search->result.rejected++;
    }
    if (status != MYCEL_OK)
        return MYCEL_OK;
    search->result.timed++;

    double times[2];
    TRY(race(search->best, search->rival, 1, times));
    if (times[1] < times[0])
        TRY(race(search->best, search->rival, 5, times));
    *wins = times[1] * CLEAR_GAIN < times[0];
    if (*wins) {
        search->best = search->rival;
        search->rival = &search->jobs[search->best == &search->jobs[0]];
    }
    return MYCEL_OK;
}

/* The best with one setting changed, and the library's choice for those after it. */
static mycel_status vary(search *search, int setting, int way, bool *wins)
{
    int64_t values[MAX_SETTINGS];
    int count = 0;
    *wins = false;
    if (myc_parse_integers("", search->best->plan.settings, MAX_SETTINGS, values, &count) !=
            MYCEL_OK ||
        setting >= count)
        return MYCEL_OK;
    const int64_t old = values[setting];
    const int64_t neighbours[] = {2 * old, old / 2, old < 6 ? old + 1 : old * 3 / 2,
                                  old < 6 ? old - 1 : old * 2 / 3};
    values[setting] = neighbours[way];
    if (values[setting] < 1)
        return MYCEL_OK;
    /* A tile's three sides go together. */
    const int pinned = (int)min64(max64(setting + 1, 3), count);
    char name[128] = "";
    APPEND(name, "%s:%s", search->best->plan.algorithm, myc_join(values, pinned, ",").text);
    return challenge(search, name, wins);
}

/* A CPU that has kernels of its own would only spend the budget on compiling a GPU's. */
static mycel_status challenge_with_algorithms(search *search)
{
    candidate *ranked = malloc(MAX_ALGORITHMS * sizeof *ranked);
    if (!ranked)
        return OUT_OF_MEMORY();
    any_problem problem;
    (void)myc_spec_problem(&search->standard.spec, &problem);
    const int count = myc_rank_algorithms(problem.operation, problem.fields, &search->trial->facts,
                                          &(choice){}, ranked);
    mycel_status status = MYCEL_OK;
    bool wins = false;
    for (int i = 1; i < count && status == MYCEL_OK && !ranked[i].refusal; i++)
        if (ranked[i].recipe.cost < FOREIGN_COST || ranked[0].recipe.cost >= FOREIGN_COST)
            status = challenge(search, ranked[i].algorithm->name, &wins);
    free(ranked);
    return status;
}

static mycel_status explore(search *search, const char *earlier_winner)
{
    bool wins = false;
    TRY(challenge_with_algorithms(search));
    if (*earlier_winner)
        TRY(challenge(search, earlier_winner, &wins));
    for (bool improved = true; improved;) {
        improved = false;
        /* The last settings first: changing them seldom needs a compile. */
        for (int i = 4 * VARIED_SETTINGS - 1; i >= 0; i--) {
            TRY(vary(search, i / 4, 3 - i % 4, &wins));
            improved |= wins;
        }
    }

    double times[2];
    TRY(race(&search->standard, search->best, FINAL_ROUNDS, times));
    if (times[1] * CLEAR_GAIN >= times[0])
        search->best = &search->standard;
    search->result.default_ms = times[0];
    search->result.tuned_ms = times[search->best != &search->standard];
    name_of(search->best, search->result.algorithm);
    return MYCEL_OK;
}

static mycel_status start(search *search, mycel_context *context, const char *problem)
{
    job_spec spec;
    TRY(myc_spec_parse(problem, &spec));
    TRY(myc_job_for_timing(&search->standard, &spec, context));
    TRY(myc_tuning_add(context, nullptr, nullptr));
    for (role role = ROLE_OUTPUT; role < ROLE_COUNT; role++)
        if (job_writes(&search->standard, role))
            TRY(myc_job_allocate(&search->standard, role));
    search->jobs[0] = search->jobs[1] = search->standard;
    search->best = &search->standard;
    search->rival = &search->jobs[0];
    search->result.timed = 1;
    TRY(myc_trial_context(context, &search->trial));
    return myc_job_try(&search->standard, search->trial, "", &terms);
}

static mycel_status tune(search *search, mycel_context *context, const char *problem)
{
    TRY(start(search, context, problem));
    const char *canonical = search->standard.plan.problem;
    char earlier_winner[128] = "";
    myc_lock(context);
    const char *found = myc_tuning_find(context, canonical);
    APPEND(earlier_winner, "%s", found ? found : "");
    (void)myc_unlock(context, MYCEL_OK);

    TRY(explore(search, earlier_winner));
    /* "default" names no algorithm, so it leaves nearby sizes to the library too. */
    return myc_tuning_add(context, canonical,
                          search->best == &search->standard ? "default" : search->result.algorithm);
}

mycel_status mycel_tune(mycel_context *context, const char *problem, double budget_seconds,
                        mycel_tune_result *result)
{
    REQUIRE(context);
    REQUIRE(problem);
    if (!(budget_seconds >= 0))
        return REFUSE("budget_seconds is %g; it must be 0 or more", budget_seconds);
    search *search = calloc(1, sizeof *search);
    if (!search)
        return OUT_OF_MEMORY();
    search->deadline_ms = myc_now_ms() + 1e3 * budget_seconds;
    const mycel_status status = tune(search, context, problem);
    if (status == MYCEL_OK && result)
        *result = search->result;
    myc_job_unload(&search->jobs[0]);
    myc_job_unload(&search->jobs[1]);
    myc_job_close(&search->standard);
    mycel_context_destroy(search->trial);
    free(search);
    return status;
}
