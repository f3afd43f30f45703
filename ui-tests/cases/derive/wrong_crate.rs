use operability::ProcessLocal;

#[derive(ProcessLocal)]
#[process_local(crate = "ops")]
struct Sessions(u64, String);

fn main() {}
