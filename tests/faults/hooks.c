#include "faults/hooks.h"

fault_counts faults;

bool must_fail(const char *name)
{
    if (faults.failed)
        return faults.persists;
    if (faults.calls_to_go == 0)
        return false;
    if (--faults.calls_to_go > 0)
        return false;
    faults.failed = name;
    return true;
}

void *counted(void *made, long *alive)
{
    *alive += made != nullptr;
    return made;
}

void *no_object(cl_int *code)
{
    if (code)
        *code = CL_OUT_OF_RESOURCES;
    return nullptr;
}
