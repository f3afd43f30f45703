use operability::Check;

async fn orders() -> bool {
    true
}

fn main() {
    let _ = Check::dependency("orders", "connectivity", orders);
}
