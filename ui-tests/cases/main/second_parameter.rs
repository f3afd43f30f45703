use operability::Operability;

#[operability::main]
async fn main(_ops: Operability, _port: u16) {}
