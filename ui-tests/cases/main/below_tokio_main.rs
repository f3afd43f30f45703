#[tokio::main]
#[operability::main]
async fn main() {}
