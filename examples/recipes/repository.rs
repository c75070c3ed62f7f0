use breaker_runtime::{BreakerError, circuit_breaker};
use sqlx::error::ErrorKind;
use sqlx::{PgPool, PgTransaction};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Sql(#[from] sqlx::Error),
    #[error(transparent)]
    Breaker(#[from] BreakerError),
}

/// A missing row or a broken constraint shows that the database works.
fn is_an_answer(error: &Error) -> bool {
    match error {
        Error::Sql(sqlx::Error::RowNotFound) => true,
        Error::Sql(sqlx::Error::Database(error)) => error.kind() != ErrorKind::Other,
        _ => false,
    }
}

pub struct Accounts(pub PgPool);

#[circuit_breaker(name = "accounts", max_failures = 3, timeout = "10s", success_if = is_an_answer)]
impl Accounts {
    #[circuit_breaker]
    pub async fn balance(&self, account: i64) -> Result<i64, Error> {
        let query = sqlx::query_scalar("SELECT cents FROM accounts WHERE id = $1").bind(account);
        Ok(query.fetch_one(&self.0).await?)
    }

    /// This is not guarded, so the commit is never refused and never cut short.
    pub async fn transfer(&self, from: i64, to: i64, cents: i64) -> Result<(), Error> {
        let transaction = self.prepare_transfer(from, to, cents).await?;
        Ok(transaction.commit().await?)
    }

    #[circuit_breaker]
    async fn prepare_transfer(
        &self,
        from: i64,
        to: i64,
        cents: i64,
    ) -> Result<PgTransaction<'static>, Error> {
        let mut transaction = self.0.begin().await?;
        // Locking rows in one order keeps two transfers from deadlocking.
        let mut changes = [(from, -cents), (to, cents)];
        changes.sort();
        for (account, change) in changes {
            sqlx::query("UPDATE accounts SET cents = cents + $1 WHERE id = $2 RETURNING id")
                .bind(change)
                .bind(account)
                .fetch_one(&mut *transaction)
                .await?;
        }
        Ok(transaction)
    }
}
