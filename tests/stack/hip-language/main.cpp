#include <iostream>
#include <memory>
#include <string>

std::string launch();

// The host's g++ compiles this file. A shared_ptr uses symbols of the host's own glibc.
int main() { std::cout << "launch: " << *std::make_shared<std::string>(launch()) << '\n'; }
