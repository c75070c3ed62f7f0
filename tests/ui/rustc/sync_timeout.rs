use breaker_runtime::circuit_breaker;
use std::cell::Cell;
use std::rc::Rc;

#[circuit_breaker(timeout = "1s")]
fn lost_write(counter: &Cell<u8>) -> Result<u8, String> { Ok(counter.replace(1)) }

#[circuit_breaker(timeout = "1s")]
fn not_send(shared: Rc<u8>) -> Result<u8, String> { Ok(*shared) }

#[circuit_breaker(timeout = "1s")]
fn result_not_send() -> Result<u8, Box<dyn std::error::Error>> { Ok(1) }

enum Target { Port(u16), Name(String) }

#[circuit_breaker(timeout = "1s")]
fn no_second_error(target: &Target) -> Result<u16, String> {
    match target { Target::Port(port) => Ok(*port), Target::Name(name) => Err(name.clone()) }
}

struct Local(Rc<u8>);

impl Local {
    #[circuit_breaker(timeout = "1s")]
    fn self_not_send(self) -> Result<u8, String> { Ok(*self.0) }

    #[circuit_breaker(timeout = "1s", clone = self)]
    fn self_not_clone(&self) -> Result<u8, String> { Ok(*self.0) }
}

fn main() {}
