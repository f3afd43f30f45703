use operability::{ProcessLocal, health_check};

#[derive(ProcessLocal)]
#[process_local("operability")]
struct Sessions(u64);

#[health_check(kind = "liveness", component = "sessions", measurement = "lock")]
async fn sessions(_sessions: &Sessions) {}

fn main() {}
