#[operability::main]
async fn main<T>() {}
