use operability::{ProcessLocal, health_check};

struct DbPool;

#[derive(ProcessLocal)]
struct AppState {
    visits: u64,
    pool: DbPool,
}

#[health_check(kind = "liveness", component = "orders", measurement = "connectivity")]
async fn orders(_state: &AppState) {}

fn main() {}
