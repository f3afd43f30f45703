use operability::{ProcessLocal, health_check};

struct Foreign;

#[derive(ProcessLocal)]
#[process_local(trust)]
struct Sessions(Foreign);

#[health_check(kind = "liveness", component = "sessions", measurement = "lock")]
async fn sessions(_sessions: &Sessions) {}

fn main() {}
