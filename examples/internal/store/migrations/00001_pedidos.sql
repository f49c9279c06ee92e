-- Each migration is SQL that both SQLite and PostgreSQL accept, and only adds:
-- the previous release must keep running on the result. There is no Down.

-- +goose Up
CREATE TABLE pedidos (
    id             TEXT   NOT NULL PRIMARY KEY,
    cliente        TEXT   NOT NULL,
    total_centavos BIGINT NOT NULL CHECK (total_centavos > 0)
);

CREATE TABLE chaves (
    chave     TEXT   NOT NULL PRIMARY KEY,
    pedido_id TEXT   NOT NULL,
    expira_em BIGINT NOT NULL -- Unix seconds
);

CREATE INDEX chaves_expira_em ON chaves (expira_em);
