/* The native half of CExample.kt: a thread that works until its task is cancelled. */
#define _POSIX_C_SOURCE 200809L

#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "ironscope.h"

typedef struct {
    const IronscopeApi *api;
    IronscopeTask task;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int cancelled;
    char cause[128];
} Worker;

/* Runs on the thread that cancels, so it only passes the word on. */
static void on_cancel(void *user_data, const char *cause) {
    Worker *worker = user_data;
    pthread_mutex_lock(&worker->lock);
    worker->cancelled = 1;
    snprintf(worker->cause, sizeof worker->cause, "%s", cause);
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

static void on_release(void *user_data) {
    Worker *worker = user_data;
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

static void *run(void *user_data) {
    Worker *worker = user_data;
    pthread_mutex_lock(&worker->lock);
    while (!worker->cancelled) pthread_cond_wait(&worker->changed, &worker->lock);
    pthread_mutex_unlock(&worker->lock);

    /* Cleaning up takes a while. */
    nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
    printf("Worker: cleaned up after \"%s\"\n", worker->cause);
    fflush(stdout);

    worker->api->stop(worker->task); /* `worker` is freed from here on. */
    return NULL;
}

JNIEXPORT void JNICALL Java_dev_ironscope_examples_CExample_work(JNIEnv *env, jobject self, jlong table, jlong task) {
    (void)self;
    const IronscopeApi *api = (const IronscopeApi *)(intptr_t)table;
    Worker *worker = malloc(sizeof *worker);
    if (worker == NULL) {
        (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/OutOfMemoryError"), "no memory for a worker");
        return;
    }
    *worker = (Worker){.api = api, .task = task};
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->changed, NULL);

    if (api->register_task(task, IRONSCOPE_VERSION, on_cancel, on_release, worker) != IRONSCOPE_STATUS_OK) {
        on_release(worker); /* Kotlin throws by itself. */
        return;
    }
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, worker);
    if (error == 0) {
        pthread_detach(thread);
    } else {
        api->fail(task, error, "cannot start a thread");
    }
}
