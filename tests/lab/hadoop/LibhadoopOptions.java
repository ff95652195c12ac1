/** The field that libhadoop reads as it starts, and that Hadoop 3.5 no longer has. */
class LibhadoopOptions {
    static boolean workaroundNonThreadSafePasswdCalls;
}
