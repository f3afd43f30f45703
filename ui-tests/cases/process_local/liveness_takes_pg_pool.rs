use operability::health_check;
use sqlx::PgPool;

#[health_check(kind = "liveness", component = "postgres", measurement = "connectivity")]
async fn postgres(pool: &PgPool) -> sqlx::Result<()> {
    sqlx::query("select 1").execute(pool).await.map(drop)
}

fn main() {}
