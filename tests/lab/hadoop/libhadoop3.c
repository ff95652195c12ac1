/* Hadoop 3.5 starts libhadoop in another way. Java finds every other function in the older library. */
#include <dlfcn.h>
#include <jni.h>

void Java_org_apache_hadoop_io_nativeio_NativeIO_initNative(JNIEnv *env, jclass self) {
    void (*start)(JNIEnv *, jclass) = dlsym(dlopen("libhadoop.so.1.0.0", RTLD_LAZY), __func__);
    start(env, (*env)->FindClass(env, "LibhadoopOptions"));
}

void Java_org_apache_hadoop_io_nativeio_NativeIO_00024POSIX_initNativePosix(JNIEnv *env, jclass self) {
    Java_org_apache_hadoop_io_nativeio_NativeIO_initNative(env, self);
}
