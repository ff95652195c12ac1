/* The system calls without which a secured TaskTracker will not run. No registry has Hadoop 1's own libhadoop. */
#include <fcntl.h>
#include <jni.h>
#include <pwd.h>
#include <sys/stat.h>

#define NATIVE(name) Java_org_apache_hadoop_io_nativeio_NativeIO_##name

static void fail(JNIEnv *env, const char *what) {
    (*env)->ThrowNew(env, (*env)->FindClass(env, "java/io/IOException"), what);
}

static jfieldID number_field(JNIEnv *env, jobject descriptor) {
    return (*env)->GetFieldID(env, (*env)->GetObjectClass(env, descriptor), "fd", "I");
}

void NATIVE(initNative)(JNIEnv *env, jclass self) {}

jobject NATIVE(open)(JNIEnv *env, jclass self, jstring path, jint flags, jint mode) {
    const char *name = (*env)->GetStringUTFChars(env, path, NULL);
    int number = open(name, flags, mode);
    if (number < 0) return fail(env, name), NULL;
    jclass type = (*env)->FindClass(env, "java/io/FileDescriptor");
    jobject descriptor = (*env)->NewObject(env, type, (*env)->GetMethodID(env, type, "<init>", "()V"));
    (*env)->SetIntField(env, descriptor, number_field(env, descriptor), number);
    return descriptor;
}

void NATIVE(chmod)(JNIEnv *env, jclass self, jstring path, jint mode) {
    const char *name = (*env)->GetStringUTFChars(env, path, NULL);
    if (chmod(name, mode)) fail(env, name);
}

jlong NATIVE(getUIDforFDOwnerforOwner)(JNIEnv *env, jclass self, jobject descriptor) {
    struct stat found;
    if (fstat((*env)->GetIntField(env, descriptor, number_field(env, descriptor)), &found)) fail(env, "fstat");
    return found.st_uid;
}

jstring NATIVE(getUserName)(JNIEnv *env, jclass self, jlong uid) {
    return (*env)->NewStringUTF(env, getpwuid(uid)->pw_name);
}
