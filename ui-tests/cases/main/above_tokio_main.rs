#[operability::main]
#[tokio::main]
async fn main() {}
