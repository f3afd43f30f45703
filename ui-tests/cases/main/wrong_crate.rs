#[operability::main(crate = "ops", shutdown_delay = "1s")]
async fn main() {}
