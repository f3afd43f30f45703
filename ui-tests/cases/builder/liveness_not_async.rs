use operability::Check;

fn orders() {}

fn main() {
    let _ = Check::liveness("orders", "lock", orders);
}
