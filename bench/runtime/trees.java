// Binary trees: many short-lived ones of growing depth, beside one of depth n that lives on.
record Node(Node left, Node right) {
  static Node build(int depth) {
    return depth == 0 ? new Node(null, null) : new Node(build(depth - 1), build(depth - 1));
  }
  long count() { return left == null ? 1 : left.count() + right.count() + 1; }
}
class Main {
  static long churn(long trees, int depth) {
    long sum = 0;
    for (long tree = 0; tree < trees; tree++) sum += Node.build(depth).count();
    return sum;
  }
  public static void main(String[] args) {
    int deepest = Integer.parseInt(args[0]);
    long sum = churn(1, deepest + 1);
    Node lasting = Node.build(deepest);
    for (int depth = 4; depth <= deepest; depth += 4) sum += churn(16L << (deepest - depth), depth);
    System.out.print(sum + lasting.count());
  }
}
