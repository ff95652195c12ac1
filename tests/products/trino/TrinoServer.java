package io.trino.server;

/** Stands in for the jar with Trino's main class, which Maven Central lacks. */
public class TrinoServer {
    public static void main(String[] arguments) throws Exception {
        Class<?> server = Class.forName("io.trino.server.Server");
        server.getMethod("start", String.class).invoke(server.getConstructor().newInstance(), "476");
    }
}
