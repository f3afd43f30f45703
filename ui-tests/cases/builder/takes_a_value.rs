use operability::Check;

struct DbPool;

async fn orders(_pool: DbPool) {}

fn main() {
    let _ = Check::dependency("orders", "connectivity", orders);
}
