use operability::{ProcessLocal, health_check};

struct Foreign;

#[derive(ProcessLocal)]
struct Sessions(#[process_local(trusted)] Foreign);

#[health_check(kind = "liveness", component = "sessions", measurement = "lock")]
async fn sessions(_sessions: &Sessions) {}

fn main() {}
