/** The main loop of a long-running client. It prints what the harness's Loop counts. */
public class Repeat {
    public interface Round {
        void run() throws Exception;
    }

    public static void rounds(Round round) throws InterruptedException {
        for (int count = 0; count < 7200; count++) {
            try {
                round.run();
                System.out.println("ROUND ok");
            } catch (Exception error) {
                System.out.println("ROUND failed: " + error);
                error.printStackTrace();
            }
            Thread.sleep(500);
        }
    }
}
