use crate::recipes::repository::{Accounts, Error};
use breaker_runtime::{State, registry, testing};
use sqlx::PgPool;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// A temporary PostgreSQL cluster. Debian's `pg_virtualenv` removes it when its input is closed.
struct Postgres {
    process: Child,
    url: String,
}

impl Postgres {
    fn start() -> Self {
        let script = r#"echo "postgres://$PGUSER:$PGPASSWORD@127.0.0.1:$PGPORT/postgres"; cat"#;
        let mut process = Command::new("pg_virtualenv")
            .args(["-t", "sh", "-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("pg_virtualenv is installed");
        let mut lines =
            BufReader::new(process.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
        let url = lines.find(|line| line.starts_with("postgres://")).expect("PostgreSQL starts");
        Self { process, url }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // This closes the input before it waits.
        self.process.wait().unwrap();
    }
}

#[tokio::test]
#[ignore = "needs Debian's postgresql"]
async fn answers_are_successes_failures_open_and_a_commit_is_never_refused() -> anyhow::Result<()> {
    let (_sandbox, postgres) = (testing::sandbox(), Postgres::start());
    let pool = PgPool::connect(&postgres.url).await?;
    let schema = "CREATE TABLE accounts (id bigint PRIMARY KEY, cents bigint CHECK (cents >= 0));
                  INSERT INTO accounts VALUES (1, 100), (2, 0)";
    sqlx::raw_sql(schema).execute(&pool).await?;
    let (accounts, breaker) = (Accounts(pool.clone()), registry::get("accounts")?);

    for _ in 0..3 {
        assert!(matches!(accounts.balance(9).await, Err(Error::Sql(sqlx::Error::RowNotFound))));
        assert!(matches!(
            accounts.transfer(2, 1, 5).await,
            Err(Error::Sql(sqlx::Error::Database(_)))
        ));
    }
    assert_eq!((accounts.balance(1).await?, breaker.snapshot().failures), (100, 0));

    // The circuit opens while the transfer waits for a row that another transaction has locked.
    let mut blocker = pool.begin().await?;
    sqlx::query("SELECT FROM accounts WHERE id = 2 FOR UPDATE").execute(&mut *blocker).await?;
    let open_midway = async {
        let is_blocked = "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)";
        while !sqlx::query_scalar::<_, bool>(is_blocked).fetch_one(&pool).await? {}
        breaker.trip();
        Ok(blocker.rollback().await?)
    };
    tokio::try_join!(accounts.transfer(1, 2, 30), open_midway)?;
    assert!(matches!(accounts.balance(2).await, Err(Error::Breaker(error)) if error.is_open()));
    breaker.close();
    assert_eq!([accounts.balance(1).await?, accounts.balance(2).await?], [70, 30]);

    drop(postgres);
    pool.close().await;
    for _ in 0..3 {
        assert!(matches!(accounts.balance(1).await, Err(Error::Sql(_))));
    }
    assert_eq!(breaker.state(), State::Open);
    Ok(())
}
