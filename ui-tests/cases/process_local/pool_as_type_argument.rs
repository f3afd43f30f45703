use operability::{ProcessLocal, health_check};

struct DbPool;

#[derive(ProcessLocal)]
struct Cached<T>(T);

#[health_check(kind = "liveness", component = "orders", measurement = "connectivity")]
async fn orders(_pool: &Cached<DbPool>) {}

fn main() {}
