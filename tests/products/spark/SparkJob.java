import java.util.Arrays;
import org.apache.spark.api.java.JavaSparkContext;

public class SparkJob {
    public static void main(String[] arguments) {
        try (JavaSparkContext spark = new JavaSparkContext("local", "counting")) {
            System.out.println(spark.sc().applicationId() + " " + spark.parallelize(Arrays.asList(1, 2, 3)).count());
        }
    }
}
