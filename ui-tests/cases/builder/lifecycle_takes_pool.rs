use operability::Check;

struct DbPool;

async fn orders(_pool: &DbPool) {}

fn main() {
    let _ = Check::lifecycle("orders", "connectivity", orders);
}
