//! A tax service on loopback: a region's name goes in, and its rate comes out.

use std::io::{self, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

pub const RATES: [(&str, f64); 4] =
    [("north", 0.25), ("south", 0.2), ("east", 0.19), ("west", 0.07)];

/// Starts a service that takes `delay` for each answer, until the process ends.
pub fn start(delay: Duration) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for stream in listener.incoming().map_while(Result::ok) {
            thread::spawn(move || answer(stream, delay));
        }
    });
    Ok(address)
}

fn answer(mut stream: TcpStream, delay: Duration) -> io::Result<()> {
    let region = io::read_to_string(&stream)?;
    thread::sleep(delay);
    let (_, rate) =
        RATES.iter().find(|(name, _)| *name == region).ok_or(io::ErrorKind::NotFound)?;
    write!(stream, "{rate}")
}

/// Blocks for as long as the service takes.
pub fn ask(service: SocketAddr, region: &str) -> io::Result<f64> {
    let mut stream = TcpStream::connect(service)?;
    stream.write_all(region.as_bytes())?;
    stream.shutdown(Shutdown::Write)?;
    io::read_to_string(stream)?.parse().map_err(io::Error::other)
}
