/* Compiled as C and as C++. Libraries built against version 1 rely on these numbers for ever. */
#include "ironscope.h"

#include "ironscope.h" /* The guard works. */

#define EXPECT(name, condition) typedef char name[(condition) ? 1 : -1]
#define SLOT(field) (offsetof(IronscopeApi, field) / sizeof(void *))

EXPECT(same_size_as_in_rust, sizeof(IronscopeApi) == TABLE_SIZE);
EXPECT(widths, sizeof(IronscopeStatus) == 4 && sizeof(IronscopeTask) == 8);
EXPECT(order, SLOT(version) == 0 && SLOT(register_task) == 1 && SLOT(check) == 2 && SLOT(complete) == 3 &&
                  SLOT(fail) == 4 && SLOT(stop) == 5);
EXPECT(codes, IRONSCOPE_STATUS_OK == 0 && IRONSCOPE_STATUS_CANCELLED == 1 && IRONSCOPE_STATUS_NULL_HANDLE == 2 &&
                  IRONSCOPE_STATUS_STALE_HANDLE == 3 && IRONSCOPE_STATUS_WRONG_VERSION == 4 &&
                  IRONSCOPE_STATUS_ALREADY_REGISTERED == 5 && IRONSCOPE_STATUS_NOT_REGISTERED == 6 &&
                  IRONSCOPE_STATUS_BAD_ARGUMENT == 7);

IronscopeStatus answer(const IronscopeApi *api, IronscopeTask task) {
    IronscopeStatus status = api->register_task(task, IRONSCOPE_VERSION, NULL, NULL, NULL);
    return status == IRONSCOPE_STATUS_OK ? api->complete(task, "42", 2) : status;
}
