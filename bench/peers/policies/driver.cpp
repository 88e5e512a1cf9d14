// Runs the compiled Soufflé policy in process. Each line of input is "check" or a fact, with tabs between
// a relation's name and its columns. A check prints its verdict and nanoseconds, and forgets the request.
#include <souffle/SouffleInterface.h>

#include <chrono>
#include <iostream>
#include <sstream>

int main() {
    auto* program = souffle::ProgramFactory::newInstance("workload");
    std::vector<souffle::Relation*> request;
    for (auto name : {"at", "mail", "pay", "refund", "delete"}) request.push_back(program->getRelation(name));
    auto *deny = program->getRelation("deny"), *ask = program->getRelation("ask");
    for (std::string line; std::getline(std::cin, line);) {
        if (line != "check") {
            std::istringstream columns(line);
            std::string column;
            std::getline(columns, column, '\t');
            auto* relation = program->getRelation(column);
            souffle::tuple fact(relation);
            for (std::size_t i = 0; std::getline(columns, column, '\t'); i++) {
                if (relation->getAttrType(i)[0] == 's') {
                    fact << column;
                } else {
                    fact << souffle::RamSigned(std::stoi(column));
                }
            }
            relation->insert(fact);
            continue;
        }
        auto start = std::chrono::steady_clock::now();
        program->runAll("", "", false, false);
        const char* verdict = deny->size() ? "deny" : ask->size() ? "ask" : "allow";
        program->purgeInternalRelations();
        program->purgeOutputRelations();
        for (auto* relation : request) relation->purge();
        auto spent = std::chrono::nanoseconds(std::chrono::steady_clock::now() - start);
        std::cout << verdict << " " << spent.count() << std::endl;
    }
}
