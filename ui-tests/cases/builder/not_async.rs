use operability::Check;

fn orders() {}

fn main() {
    let _ = Check::dependency("orders", "connectivity", orders);
}
