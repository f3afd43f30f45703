use operability::Check;

struct DbPool(u32);

fn main() {
    let pool: &DbPool = Box::leak(Box::new(DbPool(5432)));
    let _ = Check::lifecycle("orders", "connectivity", move || async move {
        assert_ne!(pool.0, 0);
    });
}
