#[operability::main(drain_timeout = "1m")]
async fn main() {}
