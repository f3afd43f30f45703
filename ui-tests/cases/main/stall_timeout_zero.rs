#[operability::main(stall_timeout = "0s")]
async fn main() {}
