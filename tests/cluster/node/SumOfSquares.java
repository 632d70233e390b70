import java.util.stream.LongStream;
import org.apache.spark.api.java.JavaSparkContext;

/** Prints the sum of the squares below its argument. */
public class SumOfSquares {
  public static void main(String[] arguments) {
    try (JavaSparkContext spark = new JavaSparkContext()) {
      var numbers = LongStream.range(0, Long.parseLong(arguments[0])).boxed().toList();
      System.out.println("answer " + spark.parallelize(numbers, 2).map(n -> n * n).reduce(Long::sum));
    }
  }
}
