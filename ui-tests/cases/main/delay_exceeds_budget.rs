#[operability::main(shutdown_delay = "15s")]
async fn main() {}
