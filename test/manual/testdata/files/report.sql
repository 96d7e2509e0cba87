SELECT _id, total FROM orders
