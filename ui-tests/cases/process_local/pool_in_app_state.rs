use operability::health_check;

struct DbPool;

struct AppState {
    pool: DbPool,
}

#[health_check(kind = "liveness", component = "orders", measurement = "connectivity")]
async fn orders(_state: &AppState) {}

fn main() {}
