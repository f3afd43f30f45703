use operability::Operability;

#[operability::main]
fn main(ops: Operability) {
    ops.shutdown();
}
