/* Gives the tests each function of the table as it is, and counts the callbacks. See Probe.kt. */
#define _POSIX_C_SOURCE 200809L

#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ironscope.h"

#define NATIVE(type, name) JNIEXPORT type JNICALL Java_dev_ironscope_tests_ffi_Probe_##name
#define UNUSED __attribute__((unused))
#define CALL JNIEnv *env UNUSED, jobject self UNUSED
#define API ((const IronscopeApi *)(intptr_t)api)

enum { IGNORE, STOP_IN_CALLBACK, STOP_ON_A_THREAD };
enum { REGISTERED = 1, IN_CALLBACK, CANCELLED, RELEASED };

typedef struct {
    jlong api, task;
    int reaction, state;
} Work;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char last_cause[256];
static int unreleased, broken_promises;
static JavaVM *vm;
static Work at_exit;

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *loader, void *reserved UNUSED) {
    vm = loader;
    return JNI_VERSION_1_8;
}

static void expect(int promise) {
    if (!promise) __atomic_add_fetch(&broken_promises, 1, __ATOMIC_SEQ_CST);
}

static int become(Work *work, int state) { return __atomic_exchange_n(&work->state, state, __ATOMIC_SEQ_CST); }

static Work *new_work(jlong api, jlong task, int reaction) {
    Work *work = malloc(sizeof *work);
    if (work == NULL) abort();
    *work = (Work){api, task, reaction, REGISTERED};
    return work;
}

static void start_thread(void *(*body)(void *), jlong api, jlong task) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, new_work(api, task, IGNORE)) != 0) abort();
    pthread_detach(thread);
}

static Work take(void *data) {
    Work work = *(Work *)data;
    free(data);
    return work;
}

static void *stop(void *data) {
    Work work = take(data);
    jlong api = work.api;
    API->stop(work.task);
    return NULL;
}

/* Completes with the handle's own bytes. */
static IronscopeStatus echo(jlong api, jlong task) { return API->complete(task, &task, sizeof task); }

static void *complete(void *data) {
    Work work = take(data);
    void *env;
    echo(work.api, work.task);
    expect((*vm)->GetEnv(vm, &env, JNI_VERSION_1_8) == JNI_EDETACHED);
    return NULL;
}

static void on_cancel(void *data, const char *cause) {
    Work *work = data;
    jlong api = work->api;
    expect(become(work, IN_CALLBACK) == REGISTERED);
    pthread_mutex_lock(&lock);
    snprintf(last_cause, sizeof last_cause, "%s", cause);
    pthread_mutex_unlock(&lock);
    if (work->reaction == STOP_IN_CALLBACK) API->stop(work->task);
    if (work->reaction == STOP_ON_A_THREAD) start_thread(stop, api, work->task);
    expect(become(work, CANCELLED) == IN_CALLBACK);
}

static void on_release(void *data) {
    int before = become(data, RELEASED);
    expect(before == REGISTERED || before == CANCELLED);
    free(data);
    __atomic_sub_fetch(&unreleased, 1, __ATOMIC_SEQ_CST);
}

static void complete_at_exit(void) {
    printf("at exit: %d\n", (int)echo(at_exit.api, at_exit.task));
    /* Leaves time for Ironscope to try the JVM, which has gone. */
    sleep(1);
}

NATIVE(jint, register)(CALL, jlong api, jlong task, jint version, jint reaction) {
    Work *work = new_work(api, task, reaction);
    __atomic_add_fetch(&unreleased, 1, __ATOMIC_SEQ_CST);
    IronscopeStatus status = API->register_task(task, version, on_cancel, on_release, work);
    if (status != IRONSCOPE_STATUS_OK) on_release(work);
    return status;
}

NATIVE(jint, check)(CALL, jlong api, jlong task) { return API->check(task); }

NATIVE(jint, complete)(CALL, jlong api, jlong task) { return echo(api, task); }

NATIVE(jint, completeZeros)(CALL, jlong api, jlong task, jint length) {
    void *zeros = calloc(length, 1);
    IronscopeStatus status = API->complete(task, zeros, length);
    free(zeros);
    return status;
}

NATIVE(jint, completeNull)(CALL, jlong api, jlong task) { return API->complete(task, NULL, 1); }

NATIVE(jint, fail)(CALL, jlong api, jlong task, jint code) { return API->fail(task, code, "disk \xf0\x9f\x94\xa5"); }

NATIVE(jint, stop)(CALL, jlong api, jlong task) { return API->stop(task); }

NATIVE(void, completeOnAThread)(CALL, jlong api, jlong task) { start_thread(complete, api, task); }

NATIVE(void, completeAtExit)(CALL, jlong api, jlong task) {
    at_exit = (Work){.api = api, .task = task};
    atexit(complete_at_exit);
}

NATIVE(jstring, lastCause)(CALL) {
    char cause[sizeof last_cause];
    pthread_mutex_lock(&lock);
    snprintf(cause, sizeof cause, "%s", last_cause);
    pthread_mutex_unlock(&lock);
    return (*env)->NewStringUTF(env, cause);
}

NATIVE(jint, unreleased)(CALL) { return __atomic_load_n(&unreleased, __ATOMIC_SEQ_CST); }

NATIVE(jint, brokenPromises)(CALL) { return __atomic_load_n(&broken_promises, __ATOMIC_SEQ_CST); }
