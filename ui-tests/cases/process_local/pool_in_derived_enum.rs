use operability::ProcessLocal;

struct DbPool;

#[derive(ProcessLocal)]
enum Orders {
    InMemory(Vec<u64>),
    Stored(Option<DbPool>),
}

fn main() {}
