#[operability::main(shutdown_delay = "15s", grace_peroid = "1m")]
async fn main() {}
